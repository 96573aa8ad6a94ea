-- What sync last found in each row of the survey. One that has gone has no digest.
create table survey_rows (
    kind text not null,
    number integer not null,
    digest blob,
    revision integer not null,  -- the one in which it last changed
    primary key (kind, number)
) without rowid;
-- A name is random, so a restored backup cannot give an old one a new meaning.
create table survey_revisions (number integer primary key autoincrement, name text not null unique);
