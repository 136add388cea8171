-- The auctions with most bids, in sliding windows.
CREATE TABLE results WITH (${SINK}) AS
SELECT each_auction.auction, each_auction.bids
FROM (
  SELECT auction, COUNT(*) AS bids, window_start AS opens, window_end AS closes
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY auction, window_start, window_end
) each_auction
JOIN (
  SELECT MAX(bids) AS most, opens, closes
  FROM (
    SELECT COUNT(*) AS bids, window_start AS opens, window_end AS closes
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end
  )
  GROUP BY opens, closes
) each_window
ON each_auction.opens = each_window.opens AND each_auction.closes = each_window.closes
   AND each_auction.bids >= each_window.most;
