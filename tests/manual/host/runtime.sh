#!/bin/bash
cp -r /usr/local/share/doc/avpol/examples .
mkdir work data
