-- A learning store of format 1. It must keep opening, so it is never edited.
CREATE TABLE runs (run TEXT PRIMARY KEY, last_event INTEGER NOT NULL);
CREATE TABLE experience (id INTEGER PRIMARY KEY, run TEXT NOT NULL, task TEXT NOT NULL, time REAL NOT NULL, data TEXT NOT NULL, UNIQUE (run, task));
CREATE INDEX experience_by_time ON experience (time);
CREATE VIRTUAL TABLE search USING fts5 (terms);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (search, row);
CREATE TABLE vectors (model TEXT NOT NULL, id INTEGER NOT NULL, signs BLOB NOT NULL, PRIMARY KEY (id, model)) WITHOUT ROWID;
CREATE TABLE items (ref TEXT NOT NULL, version INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (ref, version));
CREATE TABLE disabled (ref TEXT PRIMARY KEY);
CREATE TABLE studied (key TEXT PRIMARY KEY);
INSERT INTO runs VALUES ('r1', 9);
INSERT INTO experience VALUES (1, 'r1', 'cart', 1.0, '{"run":"r1","task":{"id":"cart","description":"Add the cart handler.","title":"","role":"coder","files":["cart.py"],"depends_on":[],"provides":[],"changes_tests":[],"appends":[],"expand":false,"candidates":1,"template":"","parameters":[]},"time":1.0,"request":"Add a cart","base":"b1","landed":true,"attempts":2,"tier":null,"cost_usd":null,"tokens":0,"seconds":0.0,"failures":[[{"gate":"owner","message":"no owner line","path":null,"line":null,"evidence":""}]],"reflections":[],"summary":"","commit":"c1","refused":{"base":"b1","commit":"c0"},"start":"","good":null,"remark":"","used":["role/coder"],"missing":[],"follows":[]}');
INSERT INTO search VALUES ('add the cart handler cart py owner no owner line');
INSERT INTO vectors VALUES ('m', 1, X'55');
INSERT INTO items VALUES ('lesson/1', 1, '{"kind":"lesson","name":"1","text":"Handlers have an owner line.","version":1,"status":"active","reason":"","files":{},"origin":"repair","run":"","made":0.0,"since":0.0,"evidence":["r1/cart"],"about":"","paths":["*.py"],"trouble":"","baseline":0.0}');
INSERT INTO items VALUES ('skill/old', 1, '{"kind":"tool","name":"old","text":"Adds numbers.","version":1,"status":"probation","reason":"","files":{"skills/old/SKILL.md":"..."},"origin":"","run":"","made":0.0,"since":0.0,"evidence":[],"about":"","paths":[],"trouble":"","baseline":0.0}');
INSERT INTO disabled VALUES ('skill/old');
INSERT INTO studied VALUES ('r1/cart');
PRAGMA user_version = 1;
