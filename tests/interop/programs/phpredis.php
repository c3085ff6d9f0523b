<?php
$port = (int) $argv[1];
ini_set('session.save_handler', 'redis');
ini_set('session.save_path', "tcp://127.0.0.1:$port?database=2");
ini_set('redis.session.locking_enabled', '1');
for ($visit = 0; $visit < 3; ++$visit) {
    session_start();
    $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
    session_write_close();
}

$redis = new Redis();
$redis->pconnect('127.0.0.1', $port);
$redis->xAdd('events', '1-1', ['kind' => 'order']);
$redis->zAdd('ranks', 1.5, 'a');
$results = [
    'visits' => $_SESSION['visits'],
    'transaction' => $redis->multi()->set('n', 1)->incr('n')->hSet('hash', 'a', 'b')->hGetAll('hash')->exec(),
    'pipeline' => $redis->pipeline()->get('missing')->zRange('ranks', 0, -1, true)->exec(),
    'script' => $redis->eval("return redis.call('INCRBY', KEYS[1], ARGV[1])", ['n', 40], 1),
    'stream' => $redis->xRead(['events' => '0']),
    'keyspace' => array_keys($redis->info('keyspace')),
];
echo json_encode($results);
