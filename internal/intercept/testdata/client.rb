# Posts to each URL with a pinned store. Stripe's SDK passes nil as the proxy, and the default is :ENV.
abort "the preload has loaded a default gem" if defined?(OpenSSL) || defined?(Socket)
require "net/http"

def post_with_pinned_store(uri, proxy)
  connection = Net::HTTP.new(uri.host, uri.port, proxy)
  connection.use_ssl = uri.scheme == "https"
  connection.cert_store = OpenSSL::X509::Store.new.tap { |store| store.add_file(ENV.fetch("PINNED_BUNDLE")) }
  connection.post("/", "", "Content-Type" => "text/plain").body
rescue StandardError
  "error"
end

ARGV.each { |url| puts [nil, :ENV].map { |proxy| post_with_pinned_store(URI(url), proxy) }.uniq.join(" ") }
puts $own_preload
