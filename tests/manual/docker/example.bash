#!/bin/bash
# Enters a copy of the example, whose model is a mock. Docker's resolver reads no hosts file,
# so the policy gets the mock's address in place of its name.
cp -r /usr/local/share/doc/avpol/. .
cd examples/agent-platform || exit
start_site scripted_model.py api.example.com 93.184.216.40
sed -i "s|https://api.example.com|https://93.184.216.40|; s|egress gate {|& trust \"$mock_directory/trusted.pem\"|" \
	deployment.avpol
