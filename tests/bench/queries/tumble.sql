-- Count, sum and maximum by auction and bidder, per 10 s.
CREATE TABLE bids (
  auction BIGINT,
  bidder BIGINT,
  price BIGINT,
  `dateTime` TIMESTAMP(3),
  WATERMARK FOR `dateTime` AS `dateTime` - INTERVAL '4' SECOND
) ${BIDS};

CREATE TABLE results (
  window_start TIMESTAMP(3),
  auction BIGINT,
  bidder BIGINT,
  bid_count BIGINT,
  total_price BIGINT,
  top_price BIGINT
) ${SINK};

INSERT INTO results
SELECT window_start, auction, bidder, COUNT(*), SUM(price), MAX(price)
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
GROUP BY window_start, window_end, auction, bidder;
