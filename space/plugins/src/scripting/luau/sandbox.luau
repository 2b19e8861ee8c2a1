-- Runs before each script. It takes away what reaches outside or differs between runs, and makes
-- the built-ins that cannot be interrupted pay for their work first. It returns the function
-- through which every handler is called.
local file, charge, describe, write = ...

local OUT_OF_MEMORY = "not enough memory"
local frame_info, raw_pcall, raw_xpcall, raw_tostring = debug.info, pcall, xpcall, tostring
local raw_concat, raw_find, raw_format = table.concat, string.find, string.format

for _, name in { "collectgarbage", "debug", "gcinfo", "getfenv", "loadstring", "newproxy", "require", "setfenv" } do
	_G[name] = nil
end
math.randomseed, table.foreach, table.foreachi, table.maxn = nil, nil, nil, nil

-- Work

local function size(value)
	local kind = type(value)
	return if kind == "string" or kind == "table" then rawlen(value) else 0
end

local function meter(library, names, cost)
	for _, name in names do
		local built_in = library[name]
		library[name] = function(...)
			local steps = cost(...)
			if steps >= 1 then
				charge(steps)
			end
			return built_in(...)
		end
	end
end

local function by_bytes(text)
	return size(text) / 128
end

local function by_items(list)
	return size(list) / 16
end

meter(string, { "lower", "upper", "reverse" }, by_bytes)
meter(utf8, { "len", "offset", "codepoint" }, by_bytes)
meter(table, { "concat", "find", "clone" }, by_items)
meter(string, { "rep" }, function(text, count)
	return math.max(size(text), 1) * (tonumber(count) or 0) / 128
end)
-- Luau interrupts a pattern whenever it backtracks, but not while it scans.
meter(string, { "find", "match", "gmatch", "gsub", "split" }, function(text, pattern)
	local balances = type(pattern) == "string" and raw_find(pattern, "%b", 1, true)
	return size(text) * (size(pattern) + if balances then size(text) else 1) / 1024
end)
meter(table, { "sort" }, function(list)
	return size(list) * math.log(size(list) + 1, 2) / 4
end)
meter(table, { "move" }, function(_, first, last)
	return ((tonumber(last) or 0) - (tonumber(first) or 0)) / 16
end)
meter(table, { "insert" }, function(list, position, ...)
	return if select("#", ...) > 0 then (size(list) - (tonumber(position) or 0)) / 64 else 0
end)
meter(table, { "remove" }, function(list, position)
	return (size(list) - (tonumber(position) or math.huge)) / 64
end)

function table.clear(list)
	for key in next, list do
		rawset(list, key, nil)
	end
end

-- Text without addresses

local function printable(value)
	local kind = type(value)
	if kind ~= "table" and kind ~= "function" then
		return value
	end
	local metatable = getmetatable(value)
	return if type(metatable) == "table" and rawget(metatable, "__tostring") then value else kind
end

local function tostring(value)
	return raw_tostring(printable(value))
end
_G.tostring = tostring

-- String interpolation comes here too.
function string.format(...)
	local values = table.pack(...)
	for index = 2, values.n do
		values[index] = printable(values[index])
	end
	return raw_format(table.unpack(values, 1, values.n))
end

function _G.print(...)
	local values = table.pack(...)
	for index = 1, values.n do
		values[index] = tostring(values[index])
	end
	write(raw_concat(values, " "))
end

-- Errors

local function caught(ok, ...)
	if ok then
		return true, ...
	end
	local failure = ...
	if type(failure) == "userdata" then
		failure = describe(failure)
	end
	if failure == OUT_OF_MEMORY then
		error(failure, 0)
	end
	return false, failure
end

local function pcall(...)
	return caught(raw_pcall(...))
end
_G.pcall = pcall

local function handled(handler, ok, ...)
	if ok then
		return true, ...
	end
	return false, handler(...)
end

function _G.xpcall(body, handler, ...)
	return handled(handler, pcall(body, ...))
end

local failed_line

-- It allocates nothing, so that it also works when memory has run out.
local function note_line(failure)
	for level = 2, 16 do
		local source, line = frame_info(level, "sl")
		if source == file then
			failed_line = line
			break
		end
	end
	return failure
end

return function(handler, ...)
	failed_line = nil
	local ok, failure = raw_xpcall(handler, note_line, ...)
	return ok, failure, failed_line
end
