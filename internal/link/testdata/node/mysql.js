// Drives mysql2 through a link. mysql_test.go injects the faults and checks what this prints.
import mysql from "mysql2/promise";

const [protocol, port, user, password, database] = process.argv.slice(2);
const openConnection = () => mysql.createConnection({ host: "127.0.0.1", port, user, password, database });
const runStatement = (connection, sql, value) => connection[protocol === "text" ? "query" : "execute"](sql, [value]);
const printResult = (promise) => promise.then(() => "ok", (error) => (error.fatal ? "disconnected" : String(error.errno))).then(console.log);

const writer = await openConnection();
const insertRow = (id) => printResult(runStatement(writer, "INSERT INTO t (id) VALUES (?)", id));
await writer.ping();
await writer.beginTransaction();
await insertRow(1);
await insertRow(2); // rejected
await writer.rollback();
await writer.beginTransaction();
await insertRow(3);
await printResult(writer.commit()); // its response is lost

const reader = await openConnection();
await reader.changeUser({ user, password, database });
const [rows] = await runStatement(reader, "SELECT id FROM t WHERE id > ?", 0);
console.log(JSON.stringify(rows));
await reader.end();
