-- The teacher has seen the image, with its present boxes.
alter table predictions add column looked integer not null default 0;
create index unlooked_predictions on predictions (coalesce(confidence, 0))
where not looked and not fixed;
-- The teacher's head names another species than the backbone's does.
alter table predictions add column disputed integer not null default 0;
create index disputed_predictions on predictions (image) where disputed;
-- Whether the people detector found a person, or null until it has checked.
alter table predictions add column person integer;
create index possible_people on predictions (person) where person is not 0 and not fixed;
alter table detections add column checked text;  -- JSON: what the people detector found
-- The model that gave a machine label.
alter table labels add column model text;
alter table waiting add column model text;
update predictions set head = 0 where novel;  -- which is now judged on the crop
