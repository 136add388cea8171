-- Flink cannot look rows up in a file. The file never changes, so a join gives the same rows.
CREATE TABLE side_input (`key` BIGINT, `value` STRING)
WITH ('connector' = 'filesystem', 'path' = '${INPUT}/side_input.csv', 'format' = 'csv');

CREATE TABLE results WITH (${SINK}) AS
SELECT b.auction, b.bidder, b.price, b.`dateTime`, s.`value`
FROM bid b JOIN side_input s ON MOD(b.auction, 10000) = s.`key`;
