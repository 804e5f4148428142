autocmd BufNewFile,BufRead *.avpol setfiletype avpol
