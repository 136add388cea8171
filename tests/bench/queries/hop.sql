-- Count by auction over 10 s, every 2 s.
CREATE TABLE bids (
  auction BIGINT,
  `dateTime` TIMESTAMP(3),
  WATERMARK FOR `dateTime` AS `dateTime` - INTERVAL '4' SECOND
) ${BIDS};

CREATE TABLE results (window_start TIMESTAMP(3), auction BIGINT, bid_count BIGINT) ${SINK};

INSERT INTO results
SELECT window_start, auction, COUNT(*)
FROM TABLE(HOP(TABLE bids, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
GROUP BY window_start, window_end, auction;
