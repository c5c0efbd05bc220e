PRAGMA journal_mode = WAL;
PRAGMA application_id = 1835952997;
PRAGMA user_version = 1;
CREATE TABLE versions (committed INTEGER NOT NULL, reserved INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY, resource TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
    version INTEGER NOT NULL, volatile INTEGER NOT NULL, checksum INTEGER NOT NULL, json BLOB NOT NULL
);
INSERT INTO versions VALUES (5, 100002, 4075788580);
INSERT INTO objects VALUES (2, 'things', 'default', 'a', 5, 0, 2867630166,
    CAST('{"metadata":{"resourceVersion":"5"},"data":"kept"}' AS BLOB));
INSERT INTO objects VALUES (3, 'things', 'default', 'lease', 4, 1, 1365495905,
    CAST('{"metadata":{"resourceVersion":"4"},"data":"renewed"}' AS BLOB));
