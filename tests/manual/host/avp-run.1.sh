#!/bin/bash
cp /usr/local/share/doc/avpol/examples/summarize.avpol .
mkdir work data
