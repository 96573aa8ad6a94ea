alter table predictions add column novel integer;
drop index images_by_event;
create index images_by_event on images (event, moment);
-- Part of the random sample that accuracy is judged on.
alter table images add column drawn integer not null default 0;
-- A head is fitted from the labels whenever it is needed, and the row only numbers it. With
-- none left, every current prediction is made again, with a calibrated confidence.
delete from heads;
alter table heads drop column species;
alter table heads drop column weight;
alter table heads drop column bias;
