"""Triggers that fail any write to a row whose lock the transaction does not hold."""

from handraise.store.backends.locks import COMMON
from handraise.store.backends.postgres import HOME, write_key

OWN = (
    "aliases",
    "submissions",
    "feedback",
    "episodes",
    "jobs",
    "recalls",
    "quotes",
    "lessons",
    "skips",
    "assignees",
)
NEEDS = {"questions": "key", "tickets": "content", "news": "content"} | dict.fromkeys(OWN, "question")
"""By table, the column that names the lock which a row needs. The other tables need `COMMON`."""
UNLOCKED = {"runs": "UPDATE", "budgets": "INSERT UPDATE", "spending": "INSERT UPDATE"}
CLAIMS = "TG_TABLE_NAME = 'jobs' AND old_row->>'lease' IS NULL AND coalesce(to_jsonb(NEW)->>'lease', '') > ''"
CHECK = f"""
CREATE FUNCTION check_lock() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    old_row jsonb := to_jsonb(coalesce(OLD, NEW));
    question text := CASE WHEN TG_ARGV[0] = 'content'
        THEN (SELECT content FROM questions WHERE key = old_row->>'question') ELSE old_row->>TG_ARGV[0] END;
    needed bigint := coalesce(
        ('x' || left(encode(sha256(left(question, 12)::bytea), 'hex'), 14))::bit(56)::bigint,
        {write_key(COMMON)}
    );
BEGIN
    IF NOT ({CLAIMS}) AND NOT EXISTS (
        SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory' AND mode = 'ExclusiveLock'
        AND (classid::bigint << 32 | objid::bigint) IN (needed, {HOME})
    ) THEN
        RAISE EXCEPTION '% on % without its lock', TG_OP, TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$
"""


def enforce(connection):
    connection.exec_driver_sql(CHECK.replace("%", "%%"))
    for (table,) in connection.exec_driver_sql("SELECT relname FROM pg_stat_user_tables").all():
        events = [each for each in ("INSERT", "UPDATE", "DELETE") if each not in UNLOCKED.get(table, "")]
        connection.exec_driver_sql(
            f"CREATE TRIGGER locked AFTER {' OR '.join(events)} ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION check_lock('{NEEDS.get(table, '')}')"
        )
