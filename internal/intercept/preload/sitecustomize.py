"""Makes Python trust paytwice's certificate authority beside a pinned bundle, and reach its proxy without the proxy variables."""
import importlib.machinery
import importlib.util
import os
import sys

DIRECTORY = os.path.dirname(os.path.abspath(__file__))
PROXY_PORT = os.environ.get("PAYTWICE_PROXY_PORT")
DIRECT_HOSTS = os.environ.get("PAYTWICE_DIRECT_HOSTS", "").split(",")


def patch_ssl(ssl):
    load_verify_locations = ssl.SSLContext.load_verify_locations

    def load_with_root(context, *args, **kwargs):
        load_verify_locations(context, *args, **kwargs)
        load_verify_locations(context, os.path.join(DIRECTORY, "ca.pem"))

    ssl.SSLContext.load_verify_locations = load_with_root


def is_direct_host(host):
    host = (host.decode() if isinstance(host, bytes) else host).lower()
    return host in DIRECT_HOSTS or host.endswith(".localhost") or host.startswith("127.") and host.replace(".", "").isdigit()


def patch_socket(socket):
    getaddrinfo = socket.getaddrinfo

    def resolve_to_proxy(host, port, family=0, type=0, proto=0, flags=0):
        if host and port in (80, 443) and not flags & socket.AI_PASSIVE and not is_direct_host(host):
            host, port, family, flags = "127.0.0.1", int(PROXY_PORT), socket.AF_INET, 0
        return getaddrinfo(host, port, family, type, proto, flags)

    socket.getaddrinfo = resolve_to_proxy


class PatchingFinder:
    """Patches a module when the service imports it, because gevent must run before the import of ssl."""

    patch_by_module = {"ssl": patch_ssl, "socket": patch_socket}

    def find_spec(self, name, path=None, target=None):
        patch_module = self.patch_by_module.get(name)
        spec = patch_module and importlib.machinery.PathFinder.find_spec(name, path)
        if spec:
            exec_module = spec.loader.exec_module

            def exec_and_patch(module):
                exec_module(module)
                patch_module(module)

            spec.loader.exec_module = exec_and_patch
        return spec


def install_patches():
    sys.meta_path.insert(0, PatchingFinder())
    for name, patch_module in PatchingFinder.patch_by_module.items():
        if name in sys.modules:  # A .pth file has imported it.
            patch_module(sys.modules[name])


def run_shadowed_sitecustomize():
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != DIRECTORY])
    if spec:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if PROXY_PORT:
    install_patches()
run_shadowed_sitecustomize()
