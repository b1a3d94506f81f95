"""Posts to each URL with Stripe's SDK, which pins its bundle, and with a client that ignores the proxy variables."""
import sys
import urllib.request

import sitecustomize
import stripe


def post_with_sdk(url):
    stripe.api_base, stripe.max_network_retries = url, 0
    return stripe.Customer.create(api_key="sk_test_python").last_response.body


def post_without_proxy(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"").read().decode()


def try_post(post, url):
    try:
        return post(url)
    except (OSError, stripe.error.APIConnectionError):
        return "error"


for url in sys.argv[1:]:
    print(*{try_post(post, url) for post in (post_with_sdk, post_without_proxy)})
print(sitecustomize.own_preload)
