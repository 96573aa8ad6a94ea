-- What the file says, where captured_at has been corrected.
alter table images add column camera_time text;
-- Seconds to add to the times of images that are yet to come.
alter table cameras add column clock_shift integer not null default 0;
-- It has no small copy now, and no embedding.
alter table images add column evicted integer not null default 0;
alter table copies add column crc32 integer;
create index predictions_by_species on predictions (species);
create index predictions_by_confidence on predictions (coalesce(confidence, 0));
create index novel_predictions on predictions (head) where novel;
