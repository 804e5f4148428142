-- Edits a policy in Neovim with `avpc lsp`, and prints what the user would see.
local function say(...)
  io.stdout:write(table.concat({ ... }, " "), "\n")
end

local function ask(method, line, column)
  vim.api.nvim_win_set_cursor(0, { line, column })
  return vim.lsp.buf_request_sync(0, method, vim.lsp.util.make_position_params(), 20000)[1].result
end

local function await_diagnostics(count)
  assert(vim.wait(20000, function() return #vim.diagnostic.get(0) == count end, 10))
end

local function session()
  vim.o.virtualedit = "onemore"
  vim.lsp.buf_attach_client(0, vim.lsp.start_client({ cmd = { vim.env.AVPC, "lsp" } }))
  await_diagnostics(1)
  local mistake = vim.diagnostic.get(0)[1]
  local word = vim.fn.getline(mistake.lnum + 1):sub(mistake.col + 1, mistake.end_col)
  say("diagnostic", mistake.lnum + 1, word, mistake.message)

  for _, item in ipairs(ask("textDocument/completion", mistake.lnum + 1, mistake.end_col)) do
    if item.label == "ptrace" then
      vim.lsp.util.apply_text_edits({ item.textEdit }, vim.fn.bufnr(), "utf-16")
    end
  end
  await_diagnostics(0)
  say("hover", vim.trim(vim.split(ask("textDocument/hover", mistake.lnum + 1, mistake.col).contents.value, "\n")[1]))

  vim.lsp.buf.formatting_sync(nil, 20000)
  say("formatted", vim.fn.getline(mistake.lnum + 1))
  local function group(line, column)
    return vim.fn.synIDattr(vim.fn.synID(line, column, true), "name")
  end
  say("syntax", vim.bo.filetype, group(2, 1), group(2, 6), group(3, 11), group(4, 5))
  vim.cmd("silent write")

  vim.lsp.util.jump_to_location(ask("textDocument/definition", 3, 20), "utf-16")
  say("definition", vim.fn.expand("%:t"), vim.fn.getline("."):match("^profile %S+"))
end

local ok, fault = pcall(session)
if not ok then say(fault) end
vim.cmd("qall!")
