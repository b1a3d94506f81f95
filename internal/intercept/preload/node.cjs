// Connects to paytwice's proxy instead of port 80 or 443 of another machine. Every HTTP client of Node.js, with any agent,
// opens its sockets through this method. The proxy reads the host from the TLS server name or the Host header.
"use strict";
const net = require("node:net");

const proxyPort = Number(process.env.PAYTWICE_PROXY_PORT);
const directHosts = (process.env.PAYTWICE_DIRECT_HOSTS ?? "").split(",");
const connect = net.Socket.prototype.connect;

function isDirectHost(host) {
  return directHosts.includes(host) || host.endsWith(".localhost") || (net.isIPv4(host) && host.startsWith("127."));
}

net.Socket.prototype.connect = function (...args) {
  // net.connect passes its normalized arguments as one array.
  const connectArguments = Array.isArray(args[0]) ? args[0] : args;
  const options = connectArguments[0];
  if (proxyPort && options?.host && !options.path && [80, 443].includes(Number(options.port)) && !isDirectHost(options.host.toLowerCase())) {
    connectArguments[0] = { ...options, host: "127.0.0.1", port: proxyPort, family: 4, localAddress: undefined };
  }
  return connect.apply(this, args);
};
