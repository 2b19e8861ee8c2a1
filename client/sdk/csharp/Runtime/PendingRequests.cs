#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Evershard
{
    /// <summary>What a request that worked has to tell.</summary>
    internal sealed class Answer
    {
        public ulong Id { get; set; }

        public string Name { get; set; } = "";

        public string Text { get; set; } = "";

        public byte[] Data { get; set; } = Array.Empty<byte>();

        public List<CharacterEntry> Characters { get; } = new();
    }

    /// <summary>A request that a task waits for.</summary>
    internal abstract class PendingRequest
    {
        public Answer Answer { get; } = new();

        public CancellationToken Cancellation { get; set; }

        public abstract void End(Exception? failure);
    }

    internal sealed class PendingRequest<T> : PendingRequest
    {
        // Its continuations run at once, so the code after an await runs inside Poll, on the game's thread.
        private readonly TaskCompletionSource<T> _source = new();
        private readonly Func<Answer, T> _read;

        public PendingRequest(Func<Answer, T> read) => _read = read;

        public Task<T> Task => _source.Task;

        public override void End(Exception? failure)
        {
            var result = default(T);
            try
            {
                result = failure == null ? _read(Answer) : default;
            }
            catch (Exception error) when (error is EvershardException or FormatException)
            {
                failure = error;
            }
            _ = failure switch
            {
                null => _source.TrySetResult(result!),
                OperationCanceledException => _source.TrySetCanceled(Cancellation),
                _ => _source.TrySetException(failure),
            };
        }
    }

    /// <summary>The requests that tasks wait for, and the timer that notices when nobody polls for them.</summary>
    internal sealed class PendingRequests : IDisposable
    {
        private const string Advice = "Tasks and events go on only inside Client.Poll: call it once a frame, or use Client.PollUntil.";

        /// <summary>Also the lock, which only the timer makes necessary.</summary>
        private readonly Dictionary<ulong, PendingRequest> _all = new();
        private readonly ClientOptions _options;
        private readonly Timer _timer;

        /// <summary>Their numbers count down from the highest, away from the library's.</summary>
        private readonly List<(ulong Number, Func<bool> Condition)> _waits = new();
        private ulong _lastWaitNumber = ulong.MaxValue;
        private long _polls;
        private long _pollsAtTimerStart;
        private bool _isTimerRunning;

        public PendingRequests(ClientOptions options)
        {
            _options = options;
            _timer = new Timer(_ => CheckPolling());
        }

        public void Add(ulong number, PendingRequest request)
        {
            lock (_all)
            {
                _all.Add(number, request);
                StartTimer();
            }
        }

        public PendingRequest? Find(ulong number, bool remove)
        {
            lock (_all)
            {
                _ = remove ? _all.Remove(number, out var request) : _all.TryGetValue(number, out request);
                return request;
            }
        }

        /// <summary>Tokens are looked at here and not when they fire, which may be on any thread.</summary>
        public void BeginPoll(ulong client)
        {
            lock (_all)
            {
                _polls++;
                foreach (var pair in _all)
                {
                    if (pair.Value.Cancellation.IsCancellationRequested)
                    {
                        Native.Found(Native.evershard_cancel(client, pair.Key));
                    }
                }
                StartTimer();
            }
        }

        public void AddWait(Func<bool> condition, PendingRequest request)
        {
            _waits.Add((--_lastWaitNumber, condition));
            Add(_lastWaitNumber, request);
        }

        /// <summary>Ends the waits that are over. The code after them may add others.</summary>
        public void EndPoll()
        {
            for (var index = 0; index < _waits.Count; index++)
            {
                var (number, condition) = _waits[index];
                var request = Find(number, remove: false);
                Exception? failure = request?.Cancellation.IsCancellationRequested == true ? new OperationCanceledException() : null;
                try
                {
                    if (request != null && failure == null && !condition())
                    {
                        continue;
                    }
                }
                catch (Exception error)
                {
                    failure = error;
                }
                _waits.RemoveAt(index--);
                Find(number, remove: true)?.End(failure);
            }
        }

        public void Dispose()
        {
            EndAll(new OperationCanceledException());
            _timer.Dispose();
        }

        private void StartTimer()
        {
            if (!_isTimerRunning && _all.Count > 0)
            {
                (_isTimerRunning, _pollsAtTimerStart) = (true, _polls);
                _timer.Change(_options.PollTimeout, Timeout.InfiniteTimeSpan);
            }
        }

        private void CheckPolling()
        {
            bool wasEverPolled;
            lock (_all)
            {
                _isTimerRunning = false;
                if (_all.Count == 0 || _polls != _pollsAtTimerStart)
                {
                    StartTimer();
                    return;
                }
                wasEverPolled = _polls > 0;
            }
            if (wasEverPolled)
            {
                _options.Warn($"A task is waiting, and the Evershard client is not being polled. {Advice}");
            }
            else
            {
                EndAll(new EvershardException(Status.WrongState, $"The Evershard client was never polled. {Advice}"));
            }
        }

        private void EndAll(Exception failure)
        {
            List<PendingRequest> requests;
            lock (_all)
            {
                requests = _all.Values.ToList();
                _all.Clear();
            }
            requests.ForEach(request => request.End(failure));
        }
    }
}
