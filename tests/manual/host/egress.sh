#!/bin/bash
cp -r /usr/local/share/doc/avpol/examples/agent-platform/. .
start_site scripted_model.py api.example.com 93.184.216.40
export YOUR_KEY=sk-example-model-key
curl() { await_port 3128 && await_port 8080 && command curl "$@"; }
