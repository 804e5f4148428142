// Usage: client.mjs CALLS COMMAND...
// Starts a server under the official client, makes each [tool, arguments, options] call of the JSON
// list in turn, and prints what a model would read. The options are the SDK's request options.
// MCP_CLIENT is a negotiation mode of the current client ("auto" by default, or "legacy"), a
// revision to pin, or "v1" for the previous major version of the SDK.
const mode = process.env.MCP_CLIENT ?? "auto";
const [clientModule, stdioModule] =
  mode === "v1" ? ["sdk/client/index.js", "sdk/client/stdio.js"] : ["client", "client/stdio"];
const { Client } = await import(`@modelcontextprotocol/${clientModule}`);
const { StdioClientTransport } = await import(`@modelcontextprotocol/${stdioModule}`);

const [calls, command, ...args] = process.argv.slice(2);
const versionNegotiation = { mode: /^\d/.test(mode) ? { pin: mode } : mode };
const client = new Client({ name: "test", version: "1" }, { versionNegotiation });
await client.connect(new StdioClientTransport({ command, args }));
if (client.getProtocolEra?.() !== "modern") await client.ping();

function callTool(params, options) {
  return mode === "v1" ? client.callTool(params, undefined, options) : client.callTool(params, options);
}

function printProgress({ progress, message }) {
  console.log("progress", progress, message);
}

const { tools } = await client.listTools();
for (const [name, input, options] of JSON.parse(calls)) {
  if (name === "subscriptions/listen") {
    const subscription = await client.listen(input);
    console.log(client.getServerVersion().name, subscription.honoredFilter, await subscription.closed);
    continue;
  }
  if (!input) {
    const { description, inputSchema } = tools.find((tool) => tool.name === name);
    const types = Object.entries(inputSchema.properties).map(([key, { type }]) => `${key}:${type}`);
    console.log(description, types.join(), "required", inputSchema.required.join());
    continue;
  }
  try {
    const onprogress = options?.resetTimeoutOnProgress ? printProgress : undefined;
    const result = await callTool({ name, arguments: input }, { timeout: 20_000, onprogress, ...options });
    const texts = result.content.map((item) => item.text.trim().replaceAll("\0", "\\0"));
    console.log(result.isError ? "error" : "ok", texts.join(" | "));
  } catch (error) {
    console.log("refused", error.code);
  }
}
await client.close();
