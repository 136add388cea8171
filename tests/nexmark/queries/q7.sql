-- The highest bids of each window.
CREATE TABLE results WITH (${SINK}) AS
SELECT b.auction, b.price, b.bidder, b.`dateTime`, b.extra
FROM bid b
JOIN (
  SELECT MAX(price) AS highest, window_end AS closes
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
) w ON b.price = w.highest
WHERE b.`dateTime` BETWEEN w.closes - INTERVAL '10' SECOND AND w.closes;
