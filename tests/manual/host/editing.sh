#!/bin/bash
command -v nvim >/dev/null || cannot "Neovim is not installed"
echo 'avpol 1; profile p { deny syscall ptrase }' >p.avpol

afterwards() {
	nvim --headless -n -u init.lua --cmd 'set runtimepath+=/usr/local/share/avpol/vim' p.avpol \
		-c 'lua vim.wait(30000, function() return vim.diagnostic.get()[1] end)' \
		-c 'lua print(vim.diagnostic.get()[1].message)' -c quit 2>&1 | grep 'did you mean'
}
