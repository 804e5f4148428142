if exists('b:current_syntax')
  finish
endif

syntax iskeyword @,48-57,_,-,.

" These are keywords only where a statement starts: mount and listen are syscalls too.
syntax match avpolStatement /\v%(^|[{;])@<=\s*\zs%(after|allow|assert|avpol|claim|command|container|default|deny|deployment|description|dns|egress|env|files|forward|header|holds|host|hosts|image|input|kubernetes|let|limit|listen|mount|netguard|network|outbox|param|private|profile|publish|ready|replicas|restart|route|runtime|sandbox|scratch|secret|service|signed|subnets|template|token|tool|trust|use|user|volume|waive|workdir)>%(\s*[,}])@!/
syntax keyword avpolKeyword and any as at can cannot directly extends for from generated group has in inherit internet none not on only optional or outside runs self size syscall to under where with writable
syntax match avpolConstant /\v<\u[A-Z0-9_]+>/
syntax match avpolNumber /\v<-?\d[0-9A-Za-z.]*/
syntax match avpolVariable /\v\$\k+/
syntax match avpolGroup /\v\@\k+/
syntax match avpolOperator /\v-\>|[=!<>]\=?|[|&\/]/
syntax match avpolEscape /\v\\%(["\\nt]|x[0-7]\x)/ contained
syntax region avpolString start=/"/ skip=/\\./ end=/"/ oneline contains=avpolEscape
syntax match avpolComment /#.*/ contains=@Spell

highlight default link avpolStatement Statement
highlight default link avpolKeyword Keyword
highlight default link avpolConstant Constant
highlight default link avpolNumber Number
highlight default link avpolVariable Identifier
highlight default link avpolGroup Type
highlight default link avpolOperator Operator
highlight default link avpolEscape SpecialChar
highlight default link avpolString String
highlight default link avpolComment Comment

let b:current_syntax = 'avpol'
