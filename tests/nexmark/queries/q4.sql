-- The mean winning price of each category.
CREATE TABLE results WITH (${SINK}) AS
SELECT category, AVG(winning) AS mean_price
FROM (
  SELECT a.category, MAX(b.price) AS winning
  FROM auction a, bid b
  WHERE a.id = b.auction AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;
