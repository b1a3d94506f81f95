-- Runs as the administrator in a service's database, after its migration. paytwice.role names the service's role.
DO $$
DECLARE
    service_role regrole := current_setting('paytwice.role');
    statement text;
BEGIN
    EXECUTE format('ALTER ROLE %s NOSUPERUSER', service_role);

    -- The service may SET ROLE to each ordinary role that has a privilege, a policy or an object in this database.
    FOR statement IN
        SELECT DISTINCT format('GRANT %I TO %s', rolname, service_role)
        FROM pg_roles JOIN pg_shdepend ON refobjid = pg_roles.oid
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND rolname !~ '^pg_' AND NOT pg_has_role(pg_roles.oid, service_role, 'MEMBER')
    LOOP
        EXECUTE statement;
    END LOOP;

    IF current_setting('paytwice.privileges') = 'owner' OR NOT EXISTS (SELECT FROM pg_class WHERE relrowsecurity AND NOT relforcerowsecurity) THEN
        RETURN;
    END IF;

    -- An owner bypasses row-level security that isn't forced, so the administrator takes those tables over, with their
    -- sequences. Views and SECURITY DEFINER functions run as their owner, and follow. The service keeps the use of all.
    FOR statement IN
        SELECT format('ALTER TABLE %1$s OWNER TO CURRENT_USER; GRANT ALL ON %1$s TO %2$s', oid::regclass, service_role)
        FROM pg_class WHERE relowner = service_role AND (relrowsecurity AND NOT relforcerowsecurity OR relkind = 'v')
        UNION ALL
        SELECT format('ALTER ROUTINE %1$s OWNER TO CURRENT_USER; GRANT ALL ON ROUTINE %1$s TO %2$s', oid::regprocedure, service_role)
        FROM pg_proc WHERE proowner = service_role AND prosecdef
    LOOP
        EXECUTE statement;
    END LOOP;
    FOR statement IN SELECT format('GRANT ALL ON SEQUENCE %s TO %s', oid::regclass, service_role) FROM pg_class WHERE relkind = 'S' LOOP
        EXECUTE statement;
    END LOOP;
END $$
