-- The station that adapted it, if that was another. Its round is then null.
alter table models add column origin text;
create table fleet_heads (model text primary key references models, head blob not null);
create table outbox (
    id integer primary key autoincrement,
    model text not null unique references models,
    revision integer not null,
    key text not null,
    manifest text not null,  -- JSON
    head blob,
    fleet_head blob,
    sent integer not null
);
