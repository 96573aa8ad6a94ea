-- A machine's label is current only where the image has no ranger's.
alter table labels add column machine integer not null default 0;
alter table labels add column count integer;
alter table labels add column confidence real;
alter table waiting add column machine integer not null default 0;
alter table waiting add column counts text not null default '{}';  -- JSON, by species
alter table waiting add column confidence real;
alter table waiting add column taken text not null default '';  -- unless any time will do
alter table cameras add column site text;
alter table cameras add column latitude real;
alter table cameras add column longitude real;
alter table cameras add column timezone text;
alter table cameras add column start text;  -- on the camera's clock, like the next
alter table cameras add column finish text;
create table species (name text primary key, scientific_name text not null);
-- Each of a clip's sampled frames is an image. Its file's row names the first.
create table clips (
    id integer primary key,
    sha256 text not null unique,
    frame_rate real not null
);
alter table images add column clip integer references clips;
alter table images add column clip_frame integer;
create index images_by_clip on images (clip) where clip is not null;
-- A sent one stays, so that its event and its quiet period get no other.
create table alerts (
    id integer primary key autoincrement,
    rule integer not null,
    image integer not null references images,
    state text not null default 'waiting'  -- 'sent', or 'dropped'
);
create index alerts_by_image on alerts (image);
create index waiting_alerts on alerts (rule) where state = 'waiting';
