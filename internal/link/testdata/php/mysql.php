<?php
// Drives PDO through a link. mysql_test.go injects the faults and checks what this prints.
[, $protocol, $port, $user, $password, $database] = $argv;
$openConnection = fn () => new PDO("mysql:host=127.0.0.1;port=$port;dbname=$database;charset=utf8mb4", $user, $password, [
    PDO::ATTR_EMULATE_PREPARES => $protocol === 'text',
]);

function printResult(callable $runStatement): void
{
    try {
        $runStatement();
        echo "ok\n";
    } catch (PDOException $error) {
        echo $error->errorInfo[1] >= 2000 ? 'disconnected' : $error->errorInfo[1], "\n";
    }
}

$writer = $openConnection();
$insert = $writer->prepare('INSERT INTO t (id) VALUES (?)');
$writer->beginTransaction();
printResult(fn () => $insert->execute([1]));
printResult(fn () => $insert->execute([2])); // rejected
$writer->rollBack();
$writer->beginTransaction();
printResult(fn () => $insert->execute([3]));
printResult($writer->commit(...)); // its response is lost

$select = $openConnection()->prepare('SELECT id FROM t WHERE id > ?');
$select->execute([0]);
echo json_encode($select->fetchAll(PDO::FETCH_ASSOC)), "\n";
