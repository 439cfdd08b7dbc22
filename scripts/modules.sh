#!/bin/sh
# Lists the folders of the checkout's Go modules, the main one first.
cd "$(dirname "$0")/.." &&
	find . \( -path ./build -o -path ./dist -o -name testdata -o -name '.?*' \) -prune -o -name go.mod -exec dirname {} \; | sort
