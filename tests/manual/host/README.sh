#!/bin/bash
mkdir work data
printf 'apples 3\npears 4\n' >data/sales
echo 'not for tools' >secret

afterwards() {
	cmp summarize.avpol /usr/local/share/doc/avpol/examples/summarize.avpol
}
