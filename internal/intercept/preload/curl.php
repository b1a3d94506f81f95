<?php
// Replaces the function that php.ini disables, so that a pinned bundle also has paytwice's certificate authority.
if (extension_loaded('curl') && !function_exists('curl_setopt_array')) {
    function curl_setopt_array(CurlHandle $handle, array $options): bool
    {
        if (isset($options[CURLOPT_CAINFO]) && !defined('CURLOPT_CAINFO_BLOB')) {
            $options[CURLOPT_CAINFO] = ini_get('openssl.cafile');
        } elseif (is_file($options[CURLOPT_CAINFO] ?? '')) {
            $options[CURLOPT_CAINFO_BLOB] = file_get_contents(__DIR__ . '/ca.pem') . file_get_contents($options[CURLOPT_CAINFO]);
        }
        foreach ($options as $option => $value) {
            if (!curl_setopt($handle, $option, $value)) {
                return false;
            }
        }
        return true;
    }
}
