#!/bin/sh
# Creates the directory `site`: a page, a Python index, an npm registry and a Git repository.
mkdir -p site/simple/tiny site/packages tiny-1.0.dist-info package source
echo hello >site/page
echo 'print("from pip")' >tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.0.dist-info/WHEEL
: >tiny-1.0.dist-info/RECORD
wheel=tiny-1.0-py3-none-any.whl
/usr/bin/python3 -m zipfile -c site/packages/$wheel tiny.py tiny-1.0.dist-info
echo "<a href='https://files.pythonhosted.org/packages/$wheel'>$wheel</a>" >site/simple/tiny/index.html
echo '{"name":"tiny","version":"1.0.0"}' >package/package.json
echo 'console.log("from npm")' >package/index.js
tar czf site/packages/tiny.tgz package
echo '{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"tiny","version":"1.0.0","dist":{"tarball":"https://registry.npmjs.org/packages/tiny.tgz"}}}}' >site/tiny
cd source || exit
echo 'from git' >file
git init -q
git add file
git -c user.name=n -c user.email=e commit -qm m
git clone -q --bare . ../site/repository
git -C ../site/repository update-server-info
