alter table deployments add column ran_until text;
alter table deployments add column empty_until text;
