-- Returns whether the current database has no settings or replication slot of its own, and no row or function that matches the pattern $1.
SELECT NOT EXISTS (SELECT FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase WHERE datname = current_database())
    AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())
    AND NOT EXISTS (SELECT FROM pg_proc WHERE prosrc ~ $1)
    AND NOT EXISTS (
        SELECT FROM pg_tables
        WHERE CASE WHEN schemaname NOT IN ('pg_catalog', 'information_schema') THEN
            query_to_xml(format('SELECT 1 AS found FROM %I.%I AS t WHERE (t.*)::text ~ %L LIMIT 1', schemaname, tablename, $1::text), false, true, '')::text <> ''
        END
    )
