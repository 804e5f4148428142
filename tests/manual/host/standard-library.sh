#!/bin/bash
git init -q
