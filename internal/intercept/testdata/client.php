<?php
// Posts to each URL with a pinned bundle, as Stripe's SDK does, and with the default bundle.
function postWithOptions(string $url, array $options): string
{
    $handle = curl_init($url);
    curl_setopt_array($handle, [CURLOPT_POSTFIELDS => '', CURLOPT_RETURNTRANSFER => true, CURLOPT_HTTP_VERSION => CURL_HTTP_VERSION_2TLS] + $options);
    return curl_exec($handle) ?: 'error';
}

foreach (PHP_SAPI === 'cli' ? array_slice($argv, 1) : [$_GET['url']] as $url) {
    echo implode(' ', array_unique([postWithOptions($url, [CURLOPT_CAINFO => getenv('PINNED_BUNDLE')]), postWithOptions($url, [])])), "\n";
}
echo PHP_SAPI === 'cli' ? OWN_PRELOAD . "\n" : '';
