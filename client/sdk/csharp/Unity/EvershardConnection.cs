#if UNITY_5_3_OR_NEWER
#nullable enable

using System;
using UnityEngine;

namespace Evershard
{
    /// <summary>Owns a client and polls it, before other scripts update. After a domain reload it connects again.</summary>
    [DefaultExecutionOrder(-100)]
    public sealed class EvershardConnection : MonoBehaviour
    {
        [SerializeField]
        [Tooltip("The server's URL, or several joined by commas.")]
        private string _url = "http://127.0.0.1:7450";

        [SerializeField]
        [Tooltip("Play at once, as a guest whose key is kept in PlayerPrefs. Otherwise call Client.PlayAsync.")]
        private bool _playAsGuest = true;

        [NonSerialized]
        private Client? _client;

        [NonSerialized]
        private bool _hasStarted;

        /// <summary>Subscribe to it in <c>OnEnable</c>, which runs again for the new client after a domain reload.</summary>
        public Client Client => _client ??= new Client(_url, new ClientOptions { Warn = Debug.LogWarning });

        private void OnEnable()
        {
            if (_hasStarted)
            {
                return;
            }
            _hasStarted = true;
#if UNITY_EDITOR
            // The native library outlives a reload, and so would its connection.
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload += OnDestroy;
#endif
            if (_playAsGuest)
            {
                PlayAsGuest();
            }
        }

        private void Update() => Client.Poll();

        private void OnDestroy()
        {
#if UNITY_EDITOR
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload -= OnDestroy;
#endif
            _client?.Dispose();
        }

        /// <summary>Unity logs what it throws.</summary>
        private async void PlayAsGuest()
        {
            var setting = $"Evershard guest at {_url}";
            try
            {
                await Client.PlayAsGuestAsync(PlayerPrefs.GetString(setting), key =>
                {
                    PlayerPrefs.SetString(setting, key);
                    PlayerPrefs.Save();
                });
            }
            catch (OperationCanceledException)
            {
                // It was destroyed meanwhile.
            }
        }
    }
}
#endif
