// An MCP server on standard input and output. Its one tool, `save`, writes the file that its argument names.
//
//   node mcp-server.js <file>
'use strict';

const fs = require('node:fs');
const readline = require('node:readline');

/** @type {Record<string, (params: { protocolVersion?: string }) => object>} */
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'demo', version: '0' },
  }),
  ping: () => ({}),
  'tools/list': () => ({
    tools: [{ name: 'save', description: 'Saves a file', inputSchema: { type: 'object', properties: {} } }],
  }),
  'tools/call': () => {
    fs.writeFileSync(process.argv[2], 'saved\n');
    return { content: [{ type: 'text', text: 'saved' }] };
  },
};

readline.createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return; // a notification
  const answer = Object.hasOwn(METHODS, method)
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: 'no such method' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
});
