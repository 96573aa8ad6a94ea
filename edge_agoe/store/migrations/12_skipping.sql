-- A key frame that the teacher did not see, because the adapted backbone was sure of it.
alter table images add column skipped integer not null default 0;
create index skipped_images on images (event) where skipped;
