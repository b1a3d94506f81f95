// JSON over HTTP for both services, without a framework, so that they restart quickly.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";

// serveJSON serves handleRequest, which returns a status and a body.
export function serveJSON(port, handleRequest) {
  http.createServer(async (request, response) => {
    let status = 500, result = {};
    try {
      const { method, headers } = request;
      const body = method === "GET" ? undefined : await json(request);
      [status, result] = await handleRequest({ method, url: new URL(request.url, "http://localhost"), key: headers["idempotency-key"], body });
    } catch (error) {
      console.error(error.message);
    }
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(result));
  }).listen(port, "127.0.0.1");
}

// postJSON returns the response's status. After timeoutMs it throws an AbortError.
export async function postJSON(url, key, body, timeoutMs) {
  const headers = { "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) };
  const request = http.request(url, { method: "POST", headers, signal: AbortSignal.timeout(timeoutMs) }).on("error", () => {});
  const [response] = await once(request.end(JSON.stringify(body)), "response");
  await json(response);
  return response.statusCode;
}
