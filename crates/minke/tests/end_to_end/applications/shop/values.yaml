greeting: hello
migration: create table if not exists orders (id int primary key)
