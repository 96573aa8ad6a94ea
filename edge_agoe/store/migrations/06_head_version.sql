-- The image has no small copy, so its prediction is never made again.
alter table predictions add column fixed integer not null default 0;
update predictions set fixed = 1, head = 0 where head = 4611686018427387904;
drop index predictions_by_head;
create index predictions_by_head on predictions (head) where not fixed;
create index fixed_predictions on predictions (image) where fixed;
-- One version replaces both the labels' revision and the heads' ids. It starts so that the
-- predictions and the outbox's heads that were up to date still are.
insert or replace into facts values ('head_version', coalesce(
    (select id from heads
        where revision = coalesce((select value + 0 from facts where name = 'label_revision'), 0)
        and model = (select serving from decisions order by id desc limit 1)),
    (select max(head) + 1 from predictions), 1
));
update outbox set revision =
    (revision = coalesce((select value + 0 from facts where name = 'label_revision'), 0))
    * (select value from facts where name = 'head_version');
delete from facts where name = 'label_revision';
drop table heads;
-- timm builds the two backbones that there were, and their weights keep their names.
update facts set value = json_set(
    json_remove(value, '$.frozen_stages'), '$.timm_model', 'mobilenetv2_100',
    '$.first_trained', 'blocks.5', '$.torchvision_names', json('true')
) where name = 'manifest' and json_extract(value, '$.architecture') = 'mobilenet_v2';
update facts set value = json_set(
    json_remove(value, '$.frozen_stages'), '$.timm_model', 'resnet18',
    '$.first_trained', 'layer4', '$.torchvision_names', json('true')
) where name = 'manifest' and json_extract(value, '$.architecture') = 'resnet18';
