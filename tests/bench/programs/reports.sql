-- Work for PostgreSQL that pgbench's own scripts never do: sorts, groups, windows, joins, patterns and JSON.
SELECT aid % 977 AS bucket, count(*), avg(abalance), max(aid::text) FROM pgbench_accounts WHERE aid < 40000 GROUP BY 1 ORDER BY 3, 4;
SELECT sum(place) FROM (SELECT rank() OVER (PARTITION BY aid % 7 ORDER BY abalance) AS place FROM pgbench_accounts WHERE aid < 30000) AS ranked;
SELECT count(*) FROM pgbench_history JOIN pgbench_accounts USING (aid) WHERE to_char(delta, 'S0000') ~ '^[-+][0-3].*[05]$';
SELECT length(jsonb_agg(jsonb_build_object('account', aid, 'root', round(sqrt(aid::numeric), 3)))::text) FROM pgbench_accounts WHERE aid < 6000;
