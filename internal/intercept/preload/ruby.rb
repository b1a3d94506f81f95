# Connects to paytwice's proxy instead of port 80 or 443 of another machine, and trusts its certificate authority beside a
# pinned bundle. It requires no library, because Bundler fails if another version of a default gem is already active.
module PaytwiceIntercept
  PROXY_PORT = ENV["PAYTWICE_PROXY_PORT"]
  DIRECT_HOSTS = ENV.fetch("PAYTWICE_DIRECT_HOSTS", "").split(",")
  ROOT_PATH = File.join(__dir__, "ca.pem")

  def self.select_address(host, port)
    name = host.to_s.downcase
    is_direct = name.empty? || DIRECT_HOSTS.include?(name) || name.match?(/\.localhost\z|\A127\.[\d.]+\z/)
    is_direct || !%w[80 443].include?(port.to_s) ? [host, port] : ["127.0.0.1", PROXY_PORT.to_i]
  end

  # Net::HTTP uses TCPSocket or Socket.tcp, depending on its version.
  module TCPSocketPatch
    ruby2_keywords def initialize(host, port, *rest)
      super(*PaytwiceIntercept.select_address(host, port), *rest)
    end
  end

  module SocketClassPatch
    ruby2_keywords def tcp(host, port, *rest, &block)
      super(*PaytwiceIntercept.select_address(host, port), *rest, &block)
    end
  end

  module SSLSocketPatch
    ruby2_keywords def initialize(socket, *rest)
      context = rest.first
      if context.is_a?(OpenSSL::SSL::SSLContext)
        context.cert_store ||= OpenSSL::X509::Store.new unless context.frozen?
        context.cert_store&.add_file(ROOT_PATH)
      end
      super
    end
  end

  patch_by_class = {
    "Socket" => proc { TCPSocket.prepend(TCPSocketPatch) && Socket.singleton_class.prepend(SocketClassPatch) },
    "OpenSSL::SSL::SSLSocket" => proc { OpenSSL::SSL::SSLSocket.prepend(SSLSocketPatch) },
  }
  # A class may override `name`.
  get_name = Module.instance_method(:name)
  class_trace = TracePoint.new(:end) do |event|
    patch_by_class.delete(get_name.bind_call(event.self))&.call
    class_trace.disable if patch_by_class.empty?
  end
  class_trace.enable if PROXY_PORT
end
