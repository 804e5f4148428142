#!/bin/bash
# Installs a local dependency, runs `npm test`, and counts the hidden files left behind.
mkdir twice test
echo 'module.exports = n => 2 * n' >twice/index.js
echo '{ "name": "twice", "version": "1.0.0" }' >twice/package.json
tar czf twice.tgz twice
rm -r twice
echo '{ "scripts": { "test": "node --test" } }' >package.json
cat >test/all.js <<'END'
const { test } = require('node:test'), assert = require('node:assert');
test('serves', async () => {
  const server = require('http').createServer(
    (request, response) => response.end(`${require('twice')(21)}`));
  await new Promise(ready => server.listen(0, '127.0.0.1', ready));
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`);
  assert.equal(await reply.text(), '42');
  server.close(); server.closeAllConnections();
});
END
npm install --silent ./twice.tgz
npm test >log
grep -o 'pass 1' log
find . -maxdepth 1 -name '.?*' | wc -l
