-- The ten highest bids on each auction.
CREATE TABLE results WITH (${SINK}) AS
SELECT *
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid)
WHERE place <= 10;
