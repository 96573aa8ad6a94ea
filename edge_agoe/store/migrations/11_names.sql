-- The image-text model's vector for a listed name. It is null until the text side has run.
create table name_vectors (name text primary key, vector blob);
-- A lone frame from the night is no longer called empty for want of a sure box.
update detections set stale = 1
where not stale and coalesce(json_extract(kept, '$[0][0][4]'), 0) < 0.3
    and image in (
        select id from images
        where event in (select event from images group by event having count(*) < 3)
    );
