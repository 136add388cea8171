-- For each sale, the mean of its price and the seller's ten before it.
CREATE TABLE results WITH (${SINK}) AS
SELECT seller,
       AVG(price) OVER (
         PARTITION BY seller ORDER BY `dateTime` ROWS BETWEEN 10 PRECEDING AND CURRENT ROW
       ) AS mean_price
FROM (
  SELECT a.seller, b.price, b.`dateTime`,
         ROW_NUMBER() OVER (PARTITION BY a.id, a.seller ORDER BY b.price DESC) AS place
  FROM auction a, bid b
  WHERE a.id = b.auction AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
)
WHERE place <= 1;
