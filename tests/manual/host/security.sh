#!/bin/bash
mkdir work
echo hunter2 >secret
chmod 644 secret
cp /usr/bin/echo work
