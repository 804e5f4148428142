#!/bin/bash
[ -d "$source/build/mcp/node_modules" ] || cannot "the MCP client is not installed; \`make setup\` does that"
cp -r "$source/build/mcp/node_modules" "$source/tests/mcp/client.mjs" /usr/local/share/doc/avpol/examples .
mkdir project

afterwards() {
	mapfile -t server < <(node -p 'const { command, args } = require("./settings.json").mcpServers.coder;
		[command, ...args].join("\n")')
	node client.mjs '[["bash", {"command": "echo 42 >answer"}]]' "${server[@]}"
	grep 42 project/answer
}
