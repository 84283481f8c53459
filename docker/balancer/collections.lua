-- The routes that no one daemon can answer. Each is made of further requests to the balancer, with the
-- client's own headers, so routing stays in haproxy.cfg.in and keys and settings stay with the daemons.

local INNER = os.getenv("INNER")
local PASSED_ON = {"host", "origin", "authorization", "content-type", "x-request-id"}
local LONGEST_BODY = 64 * 1024 -- more than a daemon accepts as a session's settings
local PATIENCE_MS = 120 * 1000
local DRAWS_PER_DAEMON = 40 -- all of them miss about once in e^40 times
local SECOND_LIST = '],"unrestored":['

local function daemon_count()
    local count = 0
    for _ in pairs(core.backends.any.servers) do count = count + 1 end
    return count
end

local function ask(client, method, target, daemon, body)
    local headers = {["tensord-daemon"] = daemon and {tostring(daemon)}}
    for _, name in ipairs(PASSED_ON) do headers[name] = client.headers[name] end
    local inner = core.httpclient()
    local reply = inner[method:lower()](inner, {
        url = "http://127.0.0.1" .. target, dst = INNER, headers = headers, body = body, timeout = PATIENCE_MS})
    for name, values in pairs(reply.headers) do reply.headers[name] = values[0] end
    reply.body = reply.body or ""
    return reply
end

local function answer(client, reply)
    reply.headers["connection"], reply.headers["transfer-encoding"] = nil, nil
    reply.headers["content-length"] = tostring(#reply.body)
    client:set_status(reply.status)
    for name, value in pairs(reply.headers) do client:add_header(name, value) end
    client:start_response()
    client:send(reply.body)
end

local function target_of(client)
    return client.path .. "?" .. client.qs
end

-- A daemon draws a name without knowing where it belongs, so a session that cannot be found by its name is
-- deleted and drawn again. A PUT of a name drawn here would take one request, but would never expire.
local function create_session(client)
    local settings, found = client:receive(LONGEST_BODY), nil
    for _ = 1, DRAWS_PER_DAEMON * daemon_count() do
        local created = ask(client, "POST", target_of(client), nil, settings)
        if created.status ~= 201 then return created end
        local location, daemon = created.headers["location"], created.headers["tensord-daemon"]
        found = ask(client, "GET", location)
        if found.headers["tensord-daemon"] == daemon then return created end
        ask(client, "DELETE", location, daemon)
    end
    return found
end

-- Joins the lists in the daemons' replies. Part of one would pass for the whole, so any failure fails it.
local function join_lists(client)
    local lists, unrestored, reply, opening, items, closing = {}, {}, nil, nil, nil, nil
    for daemon = 0, daemon_count() - 1 do
        reply = ask(client, client.method, target_of(client), daemon)
        if reply.status ~= 200 then return reply end
        opening, items, closing = reply.body:match("^([^[]*%[)(.*)(%].*)$")
        local from, to = items:find(SECOND_LIST, 1, true)
        if from then
            table.insert(unrestored, items:sub(to + 1))
            items = items:sub(1, from - 1)
        end
        if items ~= "" then table.insert(lists, items) end
    end
    if #unrestored > 0 then closing = SECOND_LIST .. table.concat(unrestored, ",") .. closing end
    reply.headers["tensord-daemon"] = nil
    reply.body = opening .. table.concat(lists, ",") .. closing
    return reply
end

core.register_service("create_session", "http", function(client) answer(client, create_session(client)) end)
core.register_service("join_lists", "http", function(client) answer(client, join_lists(client)) end)
