"""All that is kept for a home, for tests of what must not be."""

from pathlib import Path

from sqlalchemy import text

from handraise.store.database import Database


def stored_bytes(home=".handraise"):
    """Its files and, under --postgres, its database's rows."""
    files = b"".join(path.read_bytes() for path in Path(home).rglob("*") if path.is_file())
    if Path(home, "handraise.db").exists():
        return files
    with Database(Path(home)).read() as connection:
        names = connection.scalars(text("SELECT relname FROM pg_stat_user_tables")).all()
        cells = [cell for name in names for row in connection.execute(text(f"TABLE {name}")) for cell in row]
    return files + b" ".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
