%% RabbitMQ evaluates this after its boot. It creates a virtual host for each line that arrives on a Unix socket, with the
%% functions that rabbitmqctl calls: that command starts another Erlang VM for each call, and needs Erlang distribution.

%% The monitor would start epmd once a minute.
supervisor:terminate_child(rabbit_sup, rabbit_epmd_monitor_sup),
{ok, User} = application:get_env(rabbit, default_user),
spawn(fun() ->
    Address = {local, filename:join(os:getenv("HOME"), "vhosts.sock")},
    {ok, Listener} = gen_tcp:listen(0, [binary, {ifaddr, Address}, {packet, line}, {active, false}]),
    (fun ServeConnections() ->
        {ok, Socket} = gen_tcp:accept(Listener),
        Result = try
            {ok, Line} = gen_tcp:recv(Socket, 0),
            Name = string:trim(Line),
            ok = rabbit_vhost:add(Name, User),
            rabbit_auth_backend_internal:set_permissions(User, Name, <<".*">>, <<".*">>, <<".*">>, User)
        catch Class:Reason -> {Class, Reason}
        end,
        gen_tcp:send(Socket, io_lib:format("~p", [Result])),
        gen_tcp:close(Socket),
        ServeConnections()
    end)()
end).
