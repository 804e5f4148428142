#!/bin/bash
cp -r /usr/local/share/doc/avpol/examples .
